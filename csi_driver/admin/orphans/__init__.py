"""`ebs-csi orphans`: `witness` finds who can speak for a cluster, `scan` judges, and `removal` deletes."""
