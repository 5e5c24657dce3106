"""Two faults at once, of which neither causes the other."""

from bench.real.fault import together
from bench.real.faults import caches, databases, services

two_stores = together(caches.redis_maxmemory, databases.mariadb_read_only)
outside_and_cache = together(services.payments_unavailable, caches.memcached_killed)
