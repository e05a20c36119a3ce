"""What runs in the other Python. It needs only NumPy and Gymnasium, and Python 3.8 or later."""
