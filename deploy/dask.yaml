# Dask configuration for the scheduler, workers and clients. Set DASK_CONFIG to this file, and
# start each process in the directory that contains tls/.
distributed:
  comm:
    require-encryption: true
    default-scheme: tls
    tls:
      ca-file: tls/ca.pem
      scheduler: &identity {cert: tls/cert.pem, key: tls/key.pem}
      worker: *identity
      client: *identity
  scheduler:
    # graphscore reruns a killed cell in a subprocess; Dask's retries would only kill more workers.
    allowed-failures: 0
    # graphscore detects lost workers sooner, and exempts those that only hold the GIL.
    worker-ttl: 1 hour
