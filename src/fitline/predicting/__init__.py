"""The saved model, its file, and what it answers on new rows."""
