"""Prints the seconds that `import tenq` adds to importing NumPy."""

import importlib
import time

importlib.import_module("numpy")
start = time.perf_counter()
importlib.import_module("tenq")
print(time.perf_counter() - start)
