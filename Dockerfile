# docker build --target server --tag kraftbot .
# docker build --target worker --tag kraftbot-worker .

# Debian 13, or anything that has its packages.
ARG BASE=debian:trixie-slim

FROM $BASE AS runtime
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates git python3 tini \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt \
 && groupadd --gid 10001 kraftbot \
 && useradd --uid 10001 --gid 10001 --no-log-init --home-dir /var/lib/kraftbot kraftbot \
 && install -d -o kraftbot -g kraftbot -m 700 /var/lib/kraftbot
# kraftbot's folder comes last, so that `python3` in a task is never kraftbot's own.
ENV PATH=/opt/agents/node_modules/.bin:/usr/local/bin:/usr/bin:/usr/sbin:/opt/kraftbot/bin


FROM runtime AS package
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update && apt-get install --yes --no-install-recommends python3-pip python3-venv
ENV PIP_PYTHON=/opt/kraftbot/bin/python PIP_NO_CACHE_DIR=1
WORKDIR /source
# First around an empty package, so that a change to the code leaves the dependencies cached.
COPY pyproject.toml constraints.txt ./
RUN python3 -m venv --without-pip /opt/kraftbot \
 && mkdir kraftbot webhooks && touch README.md \
 && pip install --constraint constraints.txt '.[postgres,kubernetes]'
COPY README.md LICENSE app.yml ./
COPY webhooks webhooks
COPY kraftbot kraftbot
RUN pip install --no-deps --force-reinstall .


# Where tasks run when a chain names no image.
FROM runtime AS worker
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
 && apt-get install --yes --no-install-recommends \
      curl make nodejs npm python-is-python3 python3-pip python3-venv ripgrep \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt
ARG AGENTS="@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 @google/gemini-cli@0.72.0"
RUN npm install --prefix /opt/agents --cache /tmp/npm --no-audit --no-fund $AGENTS \
 && rm -rf /tmp/npm
COPY --from=package /opt/kraftbot /opt/kraftbot
USER 10001:10001


FROM runtime AS server
COPY --from=package /opt/kraftbot /opt/kraftbot
ENV KRAFT_HOME=/var/lib/kraftbot KRAFT_HOST=0.0.0.0 KRAFT_PORT=8080
USER 10001:10001
VOLUME /var/lib/kraftbot
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
  CMD no_proxy='*' python3 -c "import urllib.request as u; u.urlopen('http://127.0.0.1:$KRAFT_PORT/healthz')"
ENTRYPOINT ["tini", "--", "kraftbot"]
CMD ["serve"]
