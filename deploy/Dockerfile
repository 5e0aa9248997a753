# From the repository's root: docker build -f deploy/Dockerfile -t graphscore .
FROM python:3.14-slim AS build
RUN pip install --no-cache-dir uv==0.14.0
WORKDIR /source
COPY pyproject.toml uv.lock README.md LICENSE ./
COPY graphscore graphscore
RUN UV_PROJECT_ENVIRONMENT=/opt/graphscore \
    uv sync --frozen --no-default-groups --no-editable --extra s3 --compile-bytecode

FROM python:3.14-slim
COPY --from=build /opt/graphscore /opt/graphscore
COPY deploy/dask.yaml /etc/dask/dask.yaml
ENV PATH=/opt/graphscore/bin:$PATH GRAPHSCORE_CACHE=/tmp/graphscore
WORKDIR /cluster
USER 1000:1000
CMD ["graphscore", "--help"]
