from dataclasses import dataclass


@dataclass(frozen=True)
class Fault:
    service: str
    # What the service itself calls it.
    kind: str
    button: str
    what_follows: str


FAULTS = {
    "service-down": Fault(
        "storefront",
        "crash",
        "Crash the storefront",
        "A runbook confirms that the process is gone. Approve the restart, and watch the gates.",
    ),
    "disk-full": Fault(
        "checkout",
        "debug-logs",
        "Fill checkout's disk",
        "Debug logs fill its volume. The plan lists the files that it would delete.",
    ),
    "cache-full": Fault(
        "carts",
        "full",
        "Fill the Valkey that holds the carts",
        "The alert says only that the storefront fails. AIOps finds the Valkey behind it at its "
        "memory limit. Approve a higher one.",
    ),
    "unattended": Fault(
        "recommendations",
        "leak",
        "Leak memory in recommendations",
        "Its runbook is on the allow-list, so the service is restarted without asking anyone.",
    ),
    "provider-outage": Fault(
        "payments",
        "primary-outage",
        "Take the payment provider down",
        "Cards are declined. The runbook switches to the backup provider, which helps.",
    ),
    "wrong-fix": Fault(
        "payments",
        "expired-key",
        "Expire the merchant key",
        "It looks the same, but the backup declines too. The switch is undone, and you are paged.",
    ),
    "relapse": Fault(
        "recommendations",
        "crash",
        "Crash recommendations",
        "Do it again after each fix: the incident reopens, and the fourth relapse escalates.",
    ),
    "cascade": Fault(
        "payments",
        "ledger-lost",
        "Corrupt the payments ledger",
        "Three services alert. They make one incident, whose first candidate is payments.",
    ),
    "slow-dependency": Fault(
        "payments",
        "slow-ledger",
        "Slow the payments ledger",
        "Only the storefront alerts, and no runbook knows why. The ranker finds the slow service.",
    ),
    "seen-before": Fault(
        "recommendations",
        "indexer-died",
        "Kill the indexer of recommendations",
        "Nothing knows this one. Run the probe promql on indexer_alive, pin that it is 0, name the "
        "cause with restart_service as its fix, and confirm the cause once that is verified. Two "
        "minutes later, do it again: it is recognised, by a runbook if you approved the draft.",
    ),
}
