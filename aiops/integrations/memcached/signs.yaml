# memcached: its `stats`, the same through memcached_exporter, and its error replies.
recognised_by:
  metrics: [memcached_up]
  programs: '(?i)memcache'
  ports: [11211]
  clients: '(?i)memcache|pylibmc|Dalli'
tier: backend
exporter: [memcached_up]
settings: ['memcached_(max_connections|limit_bytes)']
figures:
  up_at_first_try: memcached_up
  connections: {query: memcached_current_connections, means: saturation}
  max_connections: memcached_max_connections
  rejected:
    query:
      - rate(memcached_connections_rejected_total[rate])
      - rate(memcached_connections_listener_disabled_total[rate])
    unit: per_second
  stored: {query: memcached_current_bytes, unit: bytes}
  limit: {query: memcached_limit_bytes, unit: bytes}
  evictions: {query: 'rate(memcached_items_evicted_total[rate])', unit: per_second}
  store_failures:
    query:
      - rate(memcached_item_no_memory_total[rate])
      - sum(rate(memcached_slab_items_outofmemory_total[rate]))
    unit: per_second
  items: memcached_current_items
  started_at: {query: 'timestamp(memcached_uptime_seconds) - memcached_uptime_seconds', unit: time}

when_well: "{it}[ holds {stored} of {limit}][ for {connections} clients]"
to_see_more: "{it} was read only from outside. Add a memcached connection and a database target for {service}, to see its own state."

signs:
  - failure_mode: connections exhausted
    says: "{it} is out of connections and turns clients away[: its limit is {max_connections}][, and it holds {open_files} of its limit of {file_limit} open files][; {hoarder} opens connections and does not close them (a leak)]"
    advice: Find who holds them with `ss -tnp`, or start it with a higher -c.
    # It sets its limit of open files to its limit of connections.
    holds: last(connections) / last(max_connections) > 0.95 or rejected > 0 or open_files >= file_limit - 2
    callers_log: "Too many open connections"
    depth: 3
    about: connection
    by_clients: load

  - failure_mode: memory limit reached
    says: "{it} is out of memory[ at its limit of {limit}], and refuses to store"
    advice: Start it with a higher -m, or without -M, so that it evicts.
    holds: store_failures > 0
    callers_log: "out of memory (storing|writing|reading)"
    depth: 3
    about: memory

  - failure_mode: keys evicted
    says: &evicts "{it} is at its memory limit[ of {limit}], and evicts {evictions:count} items a second"
    advice: Start it with a higher -m.
    holds: evictions > 1 and evictions >= 3 * usual(evictions)
    harm: slows
    about: (evict|memory)

  - failure_mode: keys evicted
    says: *evicts
    advice: Start it with a higher -m.
    holds: evictions > 1 and not known(usual(evictions))
    harm: slows
    # Many a cache evicts all day, and with no history nothing shows that this one did not.
    confirms: never
    about: (evict|memory)

  - failure_mode: item too large
    says: "{it} refuses items that are larger than its item size limit"
    advice: Store less in one item, or start it with a higher -I.
    callers_log: "object too large for cache"
    depth: 3
    by_clients: statements

  - failure_mode: bad value
    says: "{it} holds a value that its clients' command cannot work on"
    callers_log: "cannot increment or decrement non-numeric value"
    by_clients: statements

  - failure_mode: keys lost
    says: "{it} has lost its data, as by a flush or a restart: it holds {items} items, against {typical(items)} before"
    holds: typical(items) > 100 and items < 0.2 * typical(items)
    harm: slows
    confirms: corroborated
    about: (items|hit|miss)

  - failure_mode: commands fail
    says: "{it} fails its clients' commands"
    callers_log: 'Memcache(Server|Client|UnknownCommand|Unknown)Error'
    last_resort: true
    by_clients: statements
    depth: 1
    confirms: never
