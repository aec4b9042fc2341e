FROM python:3.14-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY service service
COPY workers workers
COPY migrations migrations
COPY client client
COPY cli cli
RUN python -m venv /opt/keynodes && /opt/keynodes/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.14-slim
COPY --from=build /opt/keynodes /opt/keynodes
RUN useradd --uid 10001 --create-home keynodes \
    && install -d -o keynodes /var/lib/keynodes /var/cache/keynodes
# Kernels are compiled for the processor that they run on, so at first start and not here.
ENV PATH=/opt/keynodes/bin:$PATH \
    KEYNODES_DATA_DIR=/var/lib/keynodes \
    NUMBA_CACHE_DIR=/var/cache/keynodes
USER 10001
WORKDIR /home/keynodes
EXPOSE 8000
CMD ["keynodes", "serve", "--host", "0.0.0.0", "--port", "8000"]
