"""Benchmarks that drive the built binary from outside. `benches/run` installs what they need, and starts them."""
