"""What earlier versions stored, which every later one must open."""
