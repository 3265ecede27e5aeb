import cv2
import numpy as np

from common import arguments, name, on_all_cores, save_map


def one_map(planes, kernel, stride):
    total = cv2.filter2D(planes[0], cv2.CV_32F, kernel[0], borderType=cv2.BORDER_CONSTANT)
    for plane, weights in zip(planes[1:], kernel[1:], strict=True):
        total += cv2.filter2D(plane, cv2.CV_32F, weights, borderType=cv2.BORDER_CONSTANT)
    return total[::stride, ::stride]


def main():
    photos, weights, stride, folder = arguments()
    bank = np.load(weights)

    def one(photo):
        planes = cv2.split(cv2.imread(photo, cv2.IMREAD_COLOR_RGB))

        def write(index):
            save_map(name(folder, photo, index), one_map(planes, bank[index], stride))

        if len(photos) == 1 and len(bank) > 1:
            on_all_cores(write, range(len(bank)))
        else:
            for index in range(len(bank)):
                write(index)

    if len(photos) > 1:
        cv2.setNumThreads(1)
    on_all_cores(one, photos)


if __name__ == "__main__":
    main()
