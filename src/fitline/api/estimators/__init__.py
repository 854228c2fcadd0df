"""The scikit-learn classes. Only this folder imports scikit-learn."""
