# From the repository's root: docker build -f deploy/Dockerfile -t aiops:0.2.0 .
ARG BASE=python:3.11-slim-trixie
FROM $BASE AS build
RUN python -m venv /opt/aiops
COPY requirements.txt /source/
RUN /opt/aiops/bin/pip install --no-cache-dir -r /source/requirements.txt
COPY . /source
RUN /opt/aiops/bin/pip install --no-cache-dir --no-deps /source

FROM $BASE
# `aiops backup` and `aiops restore` need the client of the server's major version.
ARG CLIENTS="postgresql-client-16 postgresql-client-17 postgresql-client-18"
RUN apt-get update \
    && if ! apt-get install --simulate $CLIENTS >/dev/null 2>&1; then \
        apt-get install -y --no-install-recommends postgresql-common \
        && /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh -y; \
    fi \
    && apt-get install -y --no-install-recommends $CLIENTS \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/aiops aiops
COPY --from=build /opt/aiops /opt/aiops
ENV PATH=/opt/aiops/bin:$PATH \
    AIOPS_LOG_FORMAT=json \
    AIOPS_LOG_LEVEL=info \
    CELERY_SKIP_CHECKS=1
USER 10001:10001
WORKDIR /var/lib/aiops
EXPOSE 8000
ENTRYPOINT ["aiops"]
CMD ["web", "--host=0.0.0.0"]
