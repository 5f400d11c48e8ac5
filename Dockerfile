# One image for the dashboard and the workers. compose.yaml runs both.
FROM python:3.11-slim-bookworm

# The embedded model's runtime needs OpenMP.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/promptparry
COPY . .
RUN pip install --no-cache-dir -r requirements.txt \
    && useradd --create-home --uid 1000 promptparry \
    && install -d -o promptparry -g promptparry /data /cache /project

# /data holds saved keys and sessions, /cache the embedded model, and /project your own agents' code.
ENV PROMPTPARRY_HOME=/data XDG_CACHE_HOME=/cache STREAMLIT_SERVER_HEADLESS=true PYTHONUNBUFFERED=1
USER promptparry
WORKDIR /project

EXPOSE 8501
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8501); c.request('GET', '/health'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["promptparry", "ui", "--host", "0.0.0.0", "--port", "8501"]
