"""The report, and the images that its scores come from."""

import json
import os
import re
import shutil

import numpy as np
import pytest
import torch
from helpers import scene_config
from PIL import Image
from selenium import webdriver
from selenium.webdriver.common.by import By
from workflows import NAMES

from mmseg_hess.apis import report, train
from mmseg_hess.cli import main
from mmseg_hess.errors import InputError
from mmseg_hess.sources.scenes import CLASSES
from mmseg_hess.viz.report import validation as validating


@pytest.fixture
def browser():
    if not shutil.which('chromedriver'):
        pytest.skip('needs Chromium and chromedriver')
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which('chromium') or ''
    flags = ['headless', 'disable-gpu', 'disable-background-networking', 'disable-component-update']
    for flag in flags + ['no-sandbox'] * (hasattr(os, 'geteuid') and os.geteuid() == 0):
        options.add_argument(f'--{flag}')
    service = webdriver.ChromeService(shutil.which('chromedriver'))
    with webdriver.Chrome(options, service) as driver:
        yield driver


def test_the_report_in_a_browser(guide, convolutional, browser, tmp_path):
    browser.get(report([guide / 'run', convolutional], tmp_path / 'page.html').as_uri())

    def cells(selector):
        return [cell.text for cell in browser.find_elements(By.CSS_SELECTOR, selector)]

    assert cells('#classes td:first-child')[:5] == NAMES
    assert cells('script, td b') == []
    (log,) = convolutional.glob('*/vis_data/scalars.json')
    logged = json.loads(log.read_text().splitlines()[-1])['mIoU']
    assert float(cells('#summary td:nth-child(3)')[1]) == pytest.approx(logged, abs=0.06)
    assert 'tree' in cells('.subsets')[1]
    images = browser.execute_script('return [...document.images].map(i => [i.src, i.naturalWidth])')
    assert len(images) == 3 + 2 + (1 + 2) + (1 + 4)  # curves, confidence, and each run's details
    assert len(cells('.doubted td:first-child')) == 2 + 4
    assert all(source.startswith('data:') and width > 0 for source, width in images)
    assert browser.get_log('browser') == []


def test_a_report_without_the_data_keeps_its_curves(convolutional, tmp_path):
    moved = shutil.copytree(convolutional, tmp_path / 'run')
    stored = torch.load(moved / 'iter_40.pth')
    del stored['meta']['images']  # as in the first release
    stored['meta']['cfg'] = stored['meta']['cfg'].replace('val.txt', 'gone.txt')
    torch.save(stored, moved / 'iter_40.pth')
    page = report(moved).read_text(encoding='utf-8')
    assert 'gone.txt does not exist' in page
    assert 'alt="training loss"' in page
    with pytest.raises(SystemExit, match='run has no scores'):
        main(['report', str(moved)])


def shown_images(page):
    return sorted(os.path.basename(path) for path in re.findall('% wrong: ([^<]+)', page))


@pytest.fixture
def project(scenes, tmp_path):
    """A run beside its own copy of the data."""
    data = shutil.copytree(scenes, tmp_path / 'project/data')
    train(scene_config(data, data.parent / 'a', 1))
    return data.parent


def test_a_run_is_scored_on_the_images_that_it_remembers(project):
    shutil.copy(project / 'data/labeled.txt', project / 'data/val.txt')
    shutil.copy(project / 'data/images/labeled_0.png', project / 'data/images/val_3.png')
    moved = project.rename(project.with_name('moved'))
    page = report(moved / 'a').read_text(encoding='utf-8')
    assert shown_images(page) == ['val_0.png', 'val_1.png', 'val_2.png']
    assert 'Missing or changed since the training: 1 ' in page
    assert 'that the run has not trained on' in page
    low, high = map(float, re.search(r'<td>([\d.]+) to ([\d.]+)</td>', page).groups())
    assert low < float(re.search(r'<td>([\d.]+)</td>', page)[1]) < high


def test_runs_are_compared_on_images_that_none_has_trained_on(project):
    data = project / 'data'
    labeled, validation = ((data / f'{x}.txt').read_text().splitlines() for x in ('labeled', 'val'))
    (data / 'labeled.txt').write_text('\n'.join(labeled[1:] + validation[:1]))
    (data / 'unlabeled.txt').write_text('\n'.join(labeled[1:] + validation[1:2]))
    (data / 'val.txt').write_text('\n'.join(labeled[:1] + validation[3:]))
    train(scene_config(data, project / 'b', 1))
    page = report([project / 'a', project / 'b'], project / 'both.html').read_text(encoding='utf-8')
    assert shown_images(page) == ['val_2.png'] * 2 + ['val_3.png'] * 2
    assert 'which none of the runs has trained on' in page


def test_an_older_run_is_not_vouched_for(project):
    stored = torch.load(project / 'a/iter_1.pth')
    del stored['meta']['images']
    torch.save(stored, project / 'a/iter_1.pth')
    with (project / 'data/val.txt').open('a') as file:
        file.write('images/labeled_0.png masks/labeled_0.png')
    page = report(project / 'a').read_text(encoding='utf-8')
    assert shown_images(page) == [f'val_{index}.png' for index in range(4)]
    assert 'does not record which images' in page
    assert 'has not trained on' not in page


def test_a_report_keeps_a_users_page_and_refuses_a_wrong_device(convolutional, tmp_path):
    with pytest.raises(InputError, match='no device'):
        report(convolutional, tmp_path / 'a.html', device='cuda:99')
    (tmp_path / 'a.html').write_text('mine')
    with pytest.raises(FileExistsError):
        report(convolutional, tmp_path / 'a.html')


def test_a_wrong_label_is_the_first_to_check(convolutional, scenes, tmp_path):
    data = shutil.copytree(scenes, tmp_path / 'data')
    mask = np.asarray(Image.open(data / 'masks/val_2.png'))
    Image.fromarray(np.where(mask == 0, 3, mask).astype('u1')).save(data / 'masks/val_2.png')
    start = {'load_from': str(convolutional / 'iter_40.pth')}
    train(scene_config(data, tmp_path / 'run', 1, start))
    table = report(tmp_path / 'run').read_text(encoding='utf-8').split('class="doubted"')[1]
    image, _, labeled, predicted = re.findall('<td>(.*?)</td>', table)[:4]
    assert (os.path.basename(image), labeled, predicted) == ('val_2.png', CLASSES[3], CLASSES[0])


def test_large_images_keep_their_exact_scores(convolutional, tmp_path, monkeypatch):
    def figures(name):
        page = report(convolutional, tmp_path / name).read_text(encoding='utf-8')
        return re.findall(r'<td>([\d.]+)</td>', page), re.findall(r'[\d.]+ ?% wrong', page)

    exact, exact_errors = figures('a.html')
    monkeypatch.setattr(validating, '_SAMPLED_PIXELS', 24**2)
    sampled, errors = figures('b.html')
    assert errors and (sampled[0], errors) == (exact[0], exact_errors)
    assert sampled != exact
