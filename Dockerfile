FROM python:3.12-slim

# RDKit draws with these.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libxrender1 libxext6 libexpat1 \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY gflowstate /source/gflowstate
RUN pip install --no-cache-dir --constraint /source/constraints.txt '/source[molecule]' \
    && useradd --create-home researcher

USER researcher
WORKDIR /home/researcher
EXPOSE 8501
HEALTHCHECK --interval=10s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8501/_stcore/health')"]
CMD ["gflowstate", "ui", "--no-browser", "--host", "0.0.0.0", "--port", "8501"]
