# From this directory:
#   ./make-certificates.sh tls && mkdir work    # put the study and its graphs in work/
#   export OWNER="$(id -u):$(id -g)"
#   docker compose up --detach --scale worker=4
#   docker compose run --rm client run work/study.toml --store work/out --scheduler tls://scheduler:8786
x-common: &common
  image: graphscore
  build: {context: .., dockerfile: deploy/Dockerfile}
  user: ${OWNER:?set OWNER to the uid and gid that own tls and work}
  volumes:
    - ./tls:/cluster/tls:ro
    - ./work:/cluster/work

services:
  scheduler:
    <<: *common
    restart: unless-stopped
    command: [dask, scheduler, --protocol, tls, --port, "8786", --dashboard-address, "127.0.0.1:8787"]
  worker:
    <<: *common
    depends_on: [scheduler]
    restart: unless-stopped # a worker exits when it loses the scheduler
    command:
      [dask, worker, "tls://scheduler:8786", --nthreads, "1", --memory-limit, "0",
       --dashboard-address, "127.0.0.1:0"]
  client:
    <<: *common
    profiles: [client]
    entrypoint: [graphscore]
