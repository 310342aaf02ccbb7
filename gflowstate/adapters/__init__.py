"""One adapter per GFlowNet library. Each can be imported without its library."""
