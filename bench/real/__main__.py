"""Breaks an estate of real programs, and scores the causes that AIOps names.

    python -m bench.real RULES [--only NAME...] [--faults FILE]   play and score
    python -m bench.real RULES --model URL | --relay FOLDER       the same, with the agent
    python -m bench.real RULES --check                            play, with no AIOps
    python -m bench.real RULES --serve DIR                        keep the estate up
    python -m bench.real --break NAME DIR                         and act on it
    python -m bench.real --mend NAME DIR

One JSON line a fault goes to standard output, and the table to standard error.
docs/benchmarks.md gives the method, and bench/real/fault.py says how to add faults.
"""

import argparse
import json
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from aiops.local.foreground import exit_on_signal
from bench import relay
from bench.real import run, serving
from bench.real.faults import FAULTS, load
from bench.real.hosts import PARTS


def _parser():
    parser = argparse.ArgumentParser(
        "python -m bench.real", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("rules", nargs="?", type=Path, help="a folder of Prometheus rule files")
    add("--only", nargs="+", metavar="NAME", help="play these, on only the parts that they need")
    add(
        "--faults", nargs="+", default=[], metavar="MODULE", help="play these files' faults instead"
    )
    models = parser.add_mutually_exclusive_group().add_argument
    models("--model", metavar="URL", help="an OpenAI-compatible server; set AIOPS_LLM_MODEL too")
    models("--relay", type=Path, metavar="FOLDER", help="answer as the model; see bench/relay.py")
    add("--parts", nargs="+", choices=["all", *PARTS], metavar="PART", help="start these too; all")
    add("--list", action="store_true", help="print the faults' names")
    add("--check", action="store_true", help="only see that each fault alerts and mends")
    kinds = [run.REGISTERED, run.ALONE, run.SUGGESTED]
    add("--installation", nargs="+", choices=kinds, help="start these; by default the first two")
    add("--warm-up", type=float, default=60, metavar="SECONDS", help="of health before the first")
    add("--pause", type=float, default=0, metavar="SECONDS", help="of health after each fault")
    add("--serve", type=Path, metavar="DIR")
    add("--break", nargs=2, metavar=("NAME", "DIR"))
    add("--mend", nargs=2, metavar=("NAME", "DIR"))
    return parser


def _chosen(parser, options, known, added):
    if unknown := set(options.only or ()) - set(known):
        parser.error(f"no fault is called {min(unknown)}; see --list")
    if options.faults and not added:
        parser.error(f"{options.faults[0]} declares no fault")
    if options.only:
        return [known[name] for name in options.only]
    return list((added or known).values())


def _play(playing, names, folder):
    results = []
    try:
        with closing(playing):
            for result in playing:
                results.append(result)
                print(json.dumps(result), flush=True)
                if folder:
                    relay.end_incident(folder)
    finally:
        # What was played stands, also after Ctrl-C or a fault that would not mend.
        run.print_table(results, names)
    return 0 if all(result["alerts"] for result in results) else 1


def main():
    parser = _parser()
    options = parser.parse_args()
    for verb in "break", "mend":
        if asked := getattr(options, verb):
            return 0 if serving.ask(Path(asked[1]), verb, asked[0]) else 1
    added = {name: fault for module in options.faults for name, fault in load(module).items()}
    faults = _chosen(parser, options, FAULTS | added, added)
    if options.list:
        print(*(fault.name for fault in faults), sep="\n")
        return 0
    if options.rules and not any(options.rules.glob("*.yml")):
        parser.error(f"{options.rules} holds no rule files (*.yml)")
    if not (options.rules or options.serve) and any(fault.public for fault in faults):
        parser.error("only public rules alert on some of these faults; name a folder of them")

    # The whole estate gives a diagnosis more ways to go wrong, so it is the default.
    parts = set(options.parts or ([] if options.only else ["all"]))
    parts = None if "all" in parts else parts.union(*(f.parts for f in faults if options.only))
    exit_on_signal(1)
    if options.serve:
        return serving.serve(options.serve, FAULTS | added, parts, options.rules)
    usual = [run.REGISTERED] if options.model or options.relay else [run.REGISTERED, run.ALONE]
    names = options.installation or usual
    names, warm_up = ([], 0) if options.check else (names, options.warm_up)
    with ExitStack() as running:
        model = options.model
        if options.relay:
            model = running.enter_context(relay.relaying(options.relay, seconds=1800))
        playing = run.run(faults, parts, options.rules, names, warm_up, options.pause, model)
        return _play(playing, names, options.relay)


sys.exit(main())
