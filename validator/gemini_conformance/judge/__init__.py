"""Compare a candidate's `Session` with the expected one, independently of the output format.

    align/     two sessions  ->  an Alignment: which actual entity corresponds to which expected one
    checks/    an Alignment  ->  outcomes: kept, absent, wrong or unexpected. The checks run in any order.
    scoring    outcomes and a Policy  ->  a Verdict

`session` runs these steps for one session, `outputs` matches sessions by ID, and `protocols` defines a format.
"""
