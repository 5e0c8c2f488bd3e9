# onnxruntime needs glibc, so Alpine will not do.
ARG PYTHON_IMAGE=python:3.11-slim-bookworm
# A Hugging Face name, or none.
ARG EMBEDDING_MODEL=Xenova/all-MiniLM-L6-v2

FROM ${PYTHON_IMAGE} AS build
WORKDIR /source
RUN python -m venv /opt/thoughtline
# The dependencies come first, so that a change to the code reuses their layer.
COPY requirements.txt ./
RUN /opt/thoughtline/bin/pip install --no-cache-dir --no-deps --requirement requirements.txt
COPY pyproject.toml hatch_build.py README.md LICENSE ./
COPY alembic alembic
COPY app app
RUN /opt/thoughtline/bin/pip install --no-cache-dir --no-deps . && /opt/thoughtline/bin/pip check
# reindex downloads the model, and the build fails unless doctor can load it.
ARG EMBEDDING_MODEL
RUN export HF_HOME=/opt/thoughtline/models THOUGHTLINE_DATA_DIR=scratch \
        THOUGHTLINE_EMBEDDING_MODEL="$EMBEDDING_MODEL" \
    && /opt/thoughtline/bin/thoughtline reindex \
    && /opt/thoughtline/bin/thoughtline doctor | grep '^ok  *model' \
    && mkdir -p "$HF_HOME" && chmod -R a+rX "$HF_HOME"

FROM ${PYTHON_IMAGE}
ARG EMBEDDING_MODEL
RUN useradd --uid 10001 --user-group --create-home --home-dir /data thoughtline
COPY --from=build /opt/thoughtline /opt/thoughtline
ENV PATH=/opt/thoughtline/bin:$PATH
ENV THOUGHTLINE_HOST=0.0.0.0
ENV THOUGHTLINE_DATA_DIR=/data
ENV THOUGHTLINE_MEMBER=operator
ENV THOUGHTLINE_EMBEDDING_MODEL=$EMBEDDING_MODEL
ENV HF_HOME=/opt/thoughtline/models
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ.get('THOUGHTLINE_PORT', 8000)), timeout=4); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["thoughtline"]
CMD ["serve"]
