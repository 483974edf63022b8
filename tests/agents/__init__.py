"""Real agent clients, driven by a scripted model. Run through `isolate`, never directly."""
