FROM python:3.11-slim AS build

ARG EXTRAS=dask,postgres
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY alembic alembic
COPY service service
RUN python -m venv /opt/foldwise \
    && /opt/foldwise/bin/pip install --no-cache-dir -c constraints.txt ".[${EXTRAS}]" \
    && /opt/foldwise/bin/pip uninstall --yes pip

FROM python:3.11-slim

# LightGBM's wheel needs the system's OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home foldwise \
    && install -d -o foldwise -g foldwise -m 700 /data
COPY --from=build /opt/foldwise /opt/foldwise

# On this address the server needs a key. Given none, it makes one and prints it once.
ENV PATH=/opt/foldwise/bin:$PATH \
    FOLDWISE_HOST=0.0.0.0 \
    FOLDWISE_PORT=8000 \
    FOLDWISE_DB=/data/foldwise.db
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000

HEALTHCHECK --interval=15s --timeout=10s --start-period=60s CMD ["python", "-I", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['FOLDWISE_PORT'])); c.request('GET', '/health'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["foldwise", "serve"]
