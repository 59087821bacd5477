"""Files on disk. This layer knows only tensors, metadata and `nn.Module`."""
