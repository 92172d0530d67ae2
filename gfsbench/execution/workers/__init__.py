"""The pool of worker processes, and the code that runs inside each."""
