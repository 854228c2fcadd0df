"""The table for the demo, which scikit-learn ships."""

from sklearn.datasets import load_diabetes

from fitline.arrays import Floats

# What scikit-learn's description says that its columns s1 to s6 measure.
_NAMES = (
    *("age", "sex", "bmi", "blood_pressure", "cholesterol", "ldl", "hdl", "cholesterol_to_hdl"),
    *("log_triglycerides", "blood_sugar"),
)


def diabetes_table() -> dict[str, Floats]:
    """Ten measurements of 442 patients, and how far the disease had gone a year later."""
    x, y = load_diabetes(return_X_y=True, scaled=False)
    return {**dict(zip(_NAMES, x.T, strict=True)), "progression": y}
