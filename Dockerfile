FROM python:3.11-slim

COPY . /source
# Importing the server compiles its kernels into the image, so that no container has to.
ENV NUMBA_CACHE_DIR=/var/cache/veilstat
RUN pip install --no-cache-dir '/source[postgres,dask]' \
    && python -c "import veilstat_app.server" \
    && useradd --system --uid 10001 veilstat \
    && install -d -m 700 /data \
    && chown -R veilstat /data /var/cache/veilstat

USER veilstat
ENV VEILSTAT_DATA_DIR=/data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=120s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz', timeout=5)"]
CMD ["veilstat", "serve", "--host", "0.0.0.0", "--workers", "2"]
