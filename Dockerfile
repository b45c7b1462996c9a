FROM python:3.12-slim

# Nexus asks git which project a folder is.
RUN apt-get update && apt-get install -y --no-install-recommends git && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md /source/
COPY nexus_core /source/nexus_core
COPY nexus_tui /source/nexus_tui
COPY themes /source/themes
# A container cannot add extras later. `--build-arg EXTRAS=` leaves them out.
ARG EXTRAS=embeddings,models
RUN pip install --no-cache-dir "/source${EXTRAS:+[$EXTRAS]}"

RUN useradd --create-home --uid 10001 nexus && install -d -o nexus -g nexus /data /team
USER nexus
# A client that names no project gets the one called after this folder.
WORKDIR /team
ENV NEXUS_HOME=/data NEXUS_TOOLSETS=core,search,web_search HOST=0.0.0.0 PORT=8787
VOLUME /data
EXPOSE 8787

HEALTHCHECK --start-period=30s CMD ["python", "-c", "import http.client, os; hub = http.client.HTTPConnection('127.0.0.1', int(os.environ['PORT'])); hub.request('GET', '/health'); assert hub.getresponse().status == 200"]
CMD ["nexus", "serve"]
