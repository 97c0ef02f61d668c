"""Speed, memory and accuracy of bagwood beside its peers: run ``python -m benchmarks``."""
