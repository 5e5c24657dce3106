"""Code that runs on the machine being read or changed, this one or another.

It is sent over the connection, so nothing is installed there. It may use only the standard
library of Python 3.8 and `common`; arguments and results are JSON.
"""
