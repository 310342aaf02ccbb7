"""Small GFlowNets in NumPy, trained with trajectory balance, for the demos."""
