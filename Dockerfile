ARG PYTHON_IMAGE=python:3.11-slim-bookworm

FROM ${PYTHON_IMAGE} AS build
WORKDIR /source
RUN python -m venv /opt/thoughtline
# The dependencies come first, so that a change to the code reuses their layer.
COPY requirements.txt ./
RUN /opt/thoughtline/bin/pip install --no-cache-dir --no-deps --requirement requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY alembic alembic
COPY app app
RUN /opt/thoughtline/bin/pip install --no-cache-dir --no-deps . && /opt/thoughtline/bin/pip check

FROM ${PYTHON_IMAGE}
RUN useradd --uid 10001 --user-group --create-home --home-dir /data thoughtline
COPY --from=build /opt/thoughtline /opt/thoughtline
ENV PATH=/opt/thoughtline/bin:$PATH
ENV THOUGHTLINE_HOST=0.0.0.0
ENV THOUGHTLINE_DATA_DIR=/data
ENV THOUGHTLINE_MEMBER=operator
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ.get('THOUGHTLINE_PORT', 8000)), timeout=4); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["thoughtline"]
CMD ["serve"]
