# The image of the recipes python-stacks and python-profile. The app's version of Python need not be this one.
FROM python:3.13-slim
RUN pip install --no-cache-dir py-spy==0.4.2
