"""Plants known faults in simulated runs, and counts how often the diagnosis names them."""
