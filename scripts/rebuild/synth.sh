#!/bin/sh
# Rebuild the bundled synth model in the working folder: synth.sh DATA_FOLDER
# STEPS=20 gives every training run that short budget, to check the script.
set -eu
data=$1

dataset() {
    name=$1 credit=$2
    shift 2
    [ -d "data/$name" ] || geogen dataset synth "$@" --credit "$credit" --out "data/$name"
}

town() {
    dataset "$@" --osm "$data/pairs/$1/osm.geojson"
}

# NAME STYLE FOLDER CREDIT, then any options
unmapped() {
    name=$1 style=$2 folder=$3 credit=$4
    shift 4
    dataset "$name" "$credit" --no-map --res 1 --name "$style" --imagery "$data/ortho/train/$folder" "$@"
}

naip="USDA NAIP, public domain"
town pardubice "ČÚZK Ortofoto, CC BY 4.0" --imagery "$data/pairs/pardubice/train" --val "$data/pairs/pardubice/val"
town chateaugiron "IGN BD ORTHO, Licence Ouverte" --imagery "$data/pairs/chateaugiron/ortho.jpg"
town kvarnbyn "Lantmäteriet 2024, CC BY 4.0" --imagery "$data/pairs/kvarnbyn/ortho.jpg"
unmapped california american-suburb naip-california "USDA NAIP, chips by Ventura et al., CC BY 4.0" \
    --val "$data/ortho/val/naip-california"
unmapped chesapeake american-suburb naip-chesapeake "$naip"
unmapped midwest american-suburb naip-midwest "$naip"
unmapped powerplants arid naip-powerplants "$naip"
unmapped castilla arid pnoa-castilla "PNOA 2020, IGN España and Junta de Castilla y León, CC BY 4.0"
unmapped banepa asian-town oam-banepa "OpenAerialMap, through HOT, CC BY 4.0"
unmapped namie asian-town oam-namie "© Namie Town, with CrisisMappers Japan and DRONEBIRD, CC BY 4.0"
unmapped luxembourg woodland lux-forest "ACT Luxembourg 2019, CC0" --val-share 0
unmapped wellington woodland linz-wellington "Toitū Te Whenua LINZ, CC BY 4.0" --val-share 0

train() {
    out=$1 steps=${STEPS:-$2}
    shift 2
    geogen train "$@" --out "$out" --steps "$steps" --batch 6
}

# The towns come first: the labeller learns from them, and the first style lends the others what they lack.
towns="data/pardubice data/chateaugiron data/kvarnbyn"
others="data/california data/chesapeake data/midwest data/powerplants data/castilla data/banepa data/namie"
train towns 14500 $towns --preset compact
train world 4000 $towns $others data/luxembourg data/wellington \
    --from towns --learning-rate 0.002 --set freeze=false
