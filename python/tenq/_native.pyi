__version__: str

# Queues

# Programs
