# One image for Dataflow workers, Flink workers and the Flex Template launcher.
# From the top of the checkout: docker build -f deploy/Dockerfile -t IMAGE .

# Both must be the versions of the machine that launches the job.
ARG PYTHON_VERSION=3.11
ARG BEAM_VERSION=2.79.0

FROM gcr.io/dataflow-templates-base/python311-template-launcher-base:latest AS launcher

FROM apache/beam_python${PYTHON_VERSION}_sdk:${BEAM_VERSION}
ARG BEAM_VERSION

COPY --from=launcher /opt/google/dataflow/python_template_launcher /opt/google/dataflow/python_template_launcher

COPY setup.py pyproject.toml README.md /tmp/beam-fmt/
COPY beam_fmt /tmp/beam-fmt/beam_fmt
COPY transforms /tmp/beam-fmt/transforms
COPY pipelines /tmp/beam-fmt/pipelines
RUN pip install --no-cache-dir "/tmp/beam-fmt[dataflow,s3,tokens]" "apache-beam==${BEAM_VERSION}" \
    && rm -r /tmp/beam-fmt

COPY deploy/launch.py /template/launch.py
ENV FLEX_TEMPLATE_PYTHON_PY_FILE=/template/launch.py

ENTRYPOINT ["/opt/apache/beam/boot"]
