"""Appends to Delta tables. It needs pyarrow.

version = tidegate.delta.append("s3://bucket/table", arrow_table)
"""

try:
    import pyarrow as _pyarrow  # noqa: F401
except ModuleNotFoundError as _error:
    _error.add_note("tidegate.delta needs pyarrow: pip install pyarrow")
    raise

from tidegate.delta._append import Version, append, commit, write
from tidegate.delta._files import Files

__all__ = ["Files", "Version", "append", "commit", "write"]

# A pickle names the class as its reader would import it.
Files.__module__ = Version.__module__ = __name__
