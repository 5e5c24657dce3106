"""A folder for each technology. `aiops.core.registry` finds them; nothing else imports them."""
