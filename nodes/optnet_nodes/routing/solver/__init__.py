"""The flow-deviation solver: compiled steps, and the Python that steers them."""
