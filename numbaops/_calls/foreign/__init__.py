"""A public call in which some argument is another library's object, or has a mask.

The intake reads each such argument. The call is then made again with plain arrays that mean the
same to this function, or left to the object as NumPy would leave it, or refused.
"""

from numbaops._calls.foreign.calling import call, is_among

__all__ = ["call", "is_among"]
