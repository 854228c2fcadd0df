"""What users import: functions, results and scikit-learn classes."""
