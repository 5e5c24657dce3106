"""What every form of the console and the admin gets from middleware, without asking for it.

`once`: a double click or a reload does the thing once. `stale`: a form does not overwrite what
changed after it was opened. `kept_secrets`: an error does not clear a secret that was typed.
"""
