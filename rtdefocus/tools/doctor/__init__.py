"""What is wrong on this machine, and how to mend it. It moves no lens, and disturbs no running daemon."""
