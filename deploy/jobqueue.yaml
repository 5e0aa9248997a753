# Copy to ~/.config/dask/, adapt it to your cluster, then run on a login node:
#   graphscore run study.toml --store /shared/out --slurm 10
jobqueue:
  slurm:
    name: graphscore
    cores: 16 # per job; one worker process per core
    memory: 64GiB # per job; its workers share it
    walltime: "04:00:00"
    queue: null
    account: null
    interface: null # such as ib0
    log-directory: slurm-logs
    # The run's TLS keys are stored in a private subdirectory, which compute nodes must be able
    # to read. The default is your home directory.
    shared-temp-directory: null
