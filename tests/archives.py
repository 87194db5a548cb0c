"""Small archives in the layout of the official ones."""

import io
import json
import tarfile
from zipfile import ZipFile

import numpy as np
from PIL import Image
from scipy.io import savemat

SHAPE = (30, 40)


def encoded(array, kind):
    buffer = io.BytesIO()
    Image.fromarray(array).save(buffer, kind)
    return buffer.getvalue()


def photo(kind='jpeg'):
    return encoded(np.random.default_rng(0).integers(256, size=(*SHAPE, 3), dtype=np.uint8), kind)


def stripes(*values):
    """A mask whose columns run through ``values`` again and again."""
    return np.tile(np.resize(np.uint8(values), SHAPE[1]), (SHAPE[0], 1))


def write_zip(path, files):
    with ZipFile(path, 'w') as archive:
        for name, content in files.items():
            archive.writestr(name, content)


def write_tar(path, mode, files):
    with tarfile.open(path, mode) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def pascal(root, train='abcd', val='vw', coarse='xy'):
    """SBD also covers one image each of VOC's training and validation sets."""
    voc = {f'JPEGImages/{name}.jpg': photo() for name in (*train, *val, *coarse, 'unused')}
    voc |= {
        f'SegmentationClass/{n}.png': encoded(stripes(0, 20, 255), 'png') for n in (*train, *val)
    }
    for part, names in dict(train=train, val=val).items():
        voc[f'ImageSets/Segmentation/{part}.txt'] = '\n'.join(names).encode()
    voc = {f'VOCdevkit/VOC2012/{name}': content for name, content in voc.items()}
    write_tar(root / 'VOCtrainval_11-May-2012.tar', 'w', voc)

    mat = io.BytesIO()
    savemat(mat, dict(GTcls=dict(Segmentation=stripes(0, 7), CategoriesPresent=7)))
    names = [f'benchmark_RELEASE/dataset/cls/{name}.mat' for name in (train[0], val[0], *coarse)]
    write_tar(root / 'benchmark.tgz', 'w:gz', dict.fromkeys(names, mat.getvalue()))


def cityscapes(root, stems=None):
    stems = stems or [*(f'train/ulm/ulm_{n}' for n in range(6)), 'val/lindau/l_0', 'test/bonn/b_0']
    images = dict.fromkeys((f'leftImg8bit/{s}_leftImg8bit.png' for s in stems), photo('png'))
    mask = encoded(stripes(*range(34)), 'png')
    write_zip(root / 'leftImg8bit_trainvaltest.zip', images | {'README': b''})
    write_zip(
        root / 'gtFine_trainvaltest.zip',
        dict.fromkeys((f'gtFine/{stem}_gtFine_labelIds.png' for stem in stems), mask),
    )


def ade20k(root, stems=None):
    stems = stems or [*(f'training/ADE_train_{n}' for n in range(6)), 'validation/ADE_val_0']
    files = dict.fromkeys((f'images/{stem}.jpg' for stem in stems), photo())
    mask = encoded(stripes(0, 1, 2, 150), 'png')
    files |= dict.fromkeys((f'annotations/{stem}.png' for stem in stems), mask)
    write_zip(
        root / 'ADEChallengeData2016.zip',
        {f'ADEChallengeData2016/{name}': content for name, content in files.items()},
    )


def coco(root, train='012345', val='6'):
    """The last training image has no instance. The others have a tie on a person, and a crowd."""
    unused_ids = {12, 26, 29, 30, 45, 66, 68, 69, 71, 83}
    categories = [dict(id=id_) for id_ in range(90, 0, -1) if id_ not in unused_ids]
    crowd = dict(size=SHAPE, counts=[38 * SHAPE[0], 2 * SHAPE[0]])  # the last two columns
    instances = [
        dict(category_id=32, area=16, segmentation=[[8, 8, 12, 8, 12, 12, 8, 12]]),
        dict(category_id=1, area=400, segmentation=[[1, 1, 2, 2], [4, 4, 24, 4, 24, 24, 4, 24]]),
        dict(category_id=90, area=60, segmentation=crowd),
    ]
    documents = {}
    for part, names in dict(train2017=train, val2017=val).items():
        write_zip(root / f'{part}.zip', dict.fromkeys((f'{part}/{n}.jpg' for n in names), photo()))
        size = dict(height=SHAPE[0], width=SHAPE[1])
        document = dict(
            categories=categories,
            images=[dict(id=int(name), file_name=f'{name}.jpg', **size) for name in names],
            annotations=[
                instance | dict(image_id=int(name))
                for name in names
                if name != train[-1]
                for instance in instances
            ],
        )
        documents[f'annotations/instances_{part}.json'] = json.dumps(document)
    write_zip(root / 'annotations_trainval2017.zip', documents)
