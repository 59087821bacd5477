"""A trained model made callable and known: probing, checkpoints, backbones and profiles."""
