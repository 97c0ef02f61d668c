"""Trees as flat arrays, and how they are grown and walked. Only this package sees the kernel."""
