#!/bin/sh
# Rebuild the bundled superres model in the working folder: superres.sh DATA_FOLDER
# STEPS=20 gives every training run that short budget, to check the script.
set -eu
data=$1

dataset() {
    name=$1 credit=$2
    shift 2
    [ -d "data/$name" ] || geogen dataset superres "$@" --credit "$credit" --out "data/$name"
}

# Pictures without georeferencing are taken as they are, so these are averaged from 1 m to 2 m first.
halved() {
    python -c '
import sys
from pathlib import Path
from PIL import Image
source, out = map(Path, sys.argv[1:])
out.mkdir(parents=True, exist_ok=True)
for path in source.glob("*.jpg"):
    Image.open(path).reduce(2).save(out / f"{path.stem}.png")' "$data/ortho/train/$2" "halved/$2"
    dataset "$1" "$3" --imagery "halved/$2" --res 2 --val-share 0
}

naip="USDA NAIP, public domain"
czech="ČÚZK Ortofoto, CC BY 4.0"
dataset sr-aosta "Ortofoto 2024 © Regione Autonoma Valle d'Aosta, CC BY 4.0" \
    --imagery "$data/highres/train/aosta" --val "$data/highres/val/aosta"
dataset sr-california "USDA NAIP, chips by Ventura et al., CC BY 4.0" \
    --imagery "$data/highres/train/naip-california" --val "$data/highres/val/naip-california"
dataset sr-chesapeake "$naip" --imagery "$data/highres/train/naip-chesapeake" --val-share 0
dataset sr-iowa "$naip" --imagery "$data/highres/train/naip-iowa" --res 2.5 --val-share 0
dataset sr-powerplants "$naip" --imagery "$data/highres/train/naip-powerplants" --val-share 0
dataset sr-chateaugiron "IGN BD ORTHO, Licence Ouverte" --imagery "$data/pairs/chateaugiron/ortho.jpg" --val-share 0
dataset sr-kvarnbyn "Lantmäteriet 2024, CC BY 4.0" --imagery "$data/pairs/kvarnbyn/ortho.jpg" --val-share 0
dataset sr-pardubice "$czech" --imagery "$data/pairs/pardubice/train" --val "$data/pairs/pardubice/val"
halved sr-midwest naip-midwest "$naip"
halved sr-banepa oam-banepa "OpenAerialMap, through HOT, CC BY 4.0"
halved sr-namie oam-namie "© Namie Town, with CrisisMappers Japan and DRONEBIRD, CC BY 4.0"
halved sr-castilla pnoa-castilla "PNOA 2020, IGN España and Junta de Castilla y León, CC BY 4.0"
halved sr-luxembourg lux-forest "ACT Luxembourg 2019, CC0"
halved sr-wellington linz-wellington "Toitū Te Whenua LINZ, CC BY 4.0"

# NAME STEPS, then any options
train() {
    name=$1 steps=${STEPS:-$2}
    shift 2
    [ -d "$name" ] || geogen train data/sr-* --out "$name" --steps "$steps" "$@"
}

# One run stands for the card's first eight, which trained the wide network through an earlier, cleaner sensor.
train wide 40000 --preset compact --set 'mean=[48,4]' --set 'texture=[48,4]'
train narrowed 2000 --from wide --learning-rate 0.003 --set shrink=true --set freeze=false \
    --set texture_share=0.5 --set error_share=0.97 --set adversarial=0.1 --set evenness=0
train textured 2155 --from narrowed --learning-rate 0.003 --seed 1 --set freeze=false --set texture_share=0.85 \
    --set evenness=0
train evened 2045 --from textured --learning-rate 0.002 --seed 2 --set freeze=false --set texture_share=0.9 \
    --set feature=3 --set adversarial=0.3

# Only now are the true pairs seen.
for pair in 0 1; do
    dataset "feldkirch-$pair" "Orthophoto by BEV, CC BY 4.0" --val-share 1 \
        --imagery "$data/true-pairs/${pair}_ortho.tif" --scene "$data/true-pairs/${pair}_s2.tif"
done
geogen eval data/feldkirch-* --model evened --out report --overwrite
