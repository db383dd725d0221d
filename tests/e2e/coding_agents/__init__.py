"""Real coding agents behind `sayso setup`, each in a sandbox with a scripted model."""
