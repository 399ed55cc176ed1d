"""JSON Schemas of the stored format, generated from the models by `make schemas`."""
