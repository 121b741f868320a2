"""`condor-hooks check`: what would go wrong with a submit file or a DAG. It submits nothing, and writes nothing.

A false alarm is worse than a miss. So what cannot be known is left out, and the answer says so.
"""
