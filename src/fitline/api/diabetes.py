"""The table for the demo, which scikit-learn ships."""

from importlib.metadata import distribution

import numpy as np

from fitline.arrays import Floats

# What scikit-learn's description says that its columns s1 to s6 measure.
_NAMES = (
    *("age", "sex", "bmi", "blood_pressure", "cholesterol", "ldl", "hdl", "cholesterol_to_hdl"),
    *("log_triglycerides", "blood_sugar"),
)


def diabetes_table() -> dict[str, Floats]:
    """Ten measurements of 442 patients, and how far the disease had gone a year later."""
    # These are the files of `load_diabetes`, whose import would take as long as the whole demo.
    folder = distribution("scikit-learn").locate_file("sklearn/datasets/data")
    x, y = (np.loadtxt(f"{folder}/diabetes_{part}.csv.gz") for part in ("data_raw", "target"))
    return {**dict(zip(_NAMES, x.T, strict=True)), "progression": y}
