import warnings

# django-fsm is pinned to its last MIT release, which warns about just that on import.
warnings.filterwarnings("ignore", "The 'django-fsm' package has been integrated")
