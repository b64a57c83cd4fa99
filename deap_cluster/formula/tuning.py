class T:
    c=0.45; c2=0.7; theta=8.; kappa=0.05; kappa_n=1e-5; op=1.2; const=1.0; aff=0.3; ridge=0.02; logc=0.
    floor=0.1; sfloor=0.02; pop=100; gens=5; rounds=36; length=3; regs=2; short=12; adds=6; entries=40
    prims=("add","sub","mul","mul","min","max","abs","gt","softsign")
    pu=4; pu_gens=6; polish=3; reuse=16; maxin=64; pairs=8; skew=.7; newton=1; r2=.5; first=300; tour=4; cx=.3
    strict=8; fee=1.; gate=.02; simple=.7; pconst=.5; alike=.95; deep=40; unc=.5; prog=1.; swap=1; rn=0.; sumc=0.
    flip=.2
    cv=.15; gate=2; c2=.4; c=.3; theta=20
    skew=-.1
    cap=None; decay=.7; worth=.5; addk=3
    gate=.005; few=15; cs=.5; c2s=.7
    tol=.05; skewin=.7; gamma=.15; gmax=10; logc=.2; c=.38; c2=.44; theta=40; kappa=.03; r2=.6; floor=.12; op=1.3; const=1.; unc=.6; pu=4; reuse=12
    prims=("add","sub","mul","min","max","gt")
    pend=1.
    many=3000; gamma=.18; gamma2=0; smin=.5; smax=1.15; c=.36; c2=.52; op=1.6; r2=.5; adds=8; polish=2; kappa=.025; kappa_n=7e-6; floor=.15; strict=6; rounds=40
