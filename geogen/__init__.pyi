from .api.dataset import dataset as dataset
from .api.edit import edit as edit
from .api.eval import eval as eval
from .api.fetch import fetch as fetch
from .api.models import models as models
from .api.render import render as render
from .api.superres import Results as Results
from .api.superres import superres as superres
from .api.synth import synth as synth
from .api.train import train as train
from .api.view import Page as Page
from .api.view import view as view
from .datasets.folder import Dataset as Dataset
from .datasets.folder import open_dataset as open_dataset
from .errors import GeogenError as GeogenError
from .errors import InputError as InputError
from .errors import ModelError as ModelError
from .errors import OutputError as OutputError
from .errors import SourceError as SourceError
from .mosaic.plan import Plan as Plan
from .mosaic.result import Mosaic as Mosaic
from .networks.card import Card as Card
from .networks.card import ModelFolder as ModelFolder
from .networks.layers.wavelets import wavelet_details as wavelet_details

__version__: str
